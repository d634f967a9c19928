"""Images with boxes, masks or other images: COCO, YOLO, lists of boxes, and paired folders."""
