"""`tf.image`."""

from feedline.tf1.image.boxes import draw_bounding_boxes, sample_distorted_bounding_box
from feedline.tf1.image.colour import (
    adjust_brightness,
    adjust_contrast,
    adjust_gamma,
    adjust_hue,
    adjust_saturation,
    convert_image_dtype,
    grayscale_to_rgb,
    hsv_to_rgb,
    per_image_standardization,
    random_brightness,
    random_contrast,
    random_hue,
    random_saturation,
    rgb_to_grayscale,
    rgb_to_hsv,
)
from feedline.tf1.image.decoding import (
    decode_and_crop_jpeg,
    decode_bmp,
    decode_gif,
    decode_image,
    decode_jpeg,
    decode_png,
    extract_jpeg_shape,
)
from feedline.tf1.image.encoding import encode_jpeg, encode_png
from feedline.tf1.image.geometry import (
    central_crop,
    crop_to_bounding_box,
    flip_left_right,
    flip_up_down,
    pad_to_bounding_box,
    random_crop,
    random_flip_left_right,
    random_flip_up_down,
    resize_image_with_crop_or_pad,
    rot90,
    transpose_image,
)
from feedline.tf1.image.resizing import (
    ResizeMethod,
    resize_area,
    resize_bicubic,
    resize_bilinear,
    resize_image_with_pad,
    resize_images,
    resize_nearest_neighbor,
)
from feedline.tf1.modules.scope import missing

resize, resize_with_crop_or_pad = resize_images, resize_image_with_crop_or_pad
per_image_whitening, transpose = per_image_standardization, transpose_image

__getattr__ = missing("tf.image")
