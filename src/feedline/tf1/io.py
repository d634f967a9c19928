"""`tf.io`: the later names of the reading and parsing ops."""

from feedline.tf1 import gfile
from feedline.tf1.image.decoding import decode_bmp, decode_image, decode_jpeg, decode_png
from feedline.tf1.python_io import (
    TFRecordCompressionType,
    TFRecordOptions,
    TFRecordWriter,
    tf_record_iterator,
)
from feedline.tf1.queues.inputs import match_filenames_once
from feedline.tf1.readers.csv import decode_csv
from feedline.tf1.readers.parsing import (
    FixedLenFeature,
    VarLenFeature,
    decode_raw,
    parse_example,
    parse_single_example,
)
from feedline.tf1.readers.readers import read_file
from feedline.tf1.scope import missing

__getattr__ = missing("tf.io")
