"""`tf.io`: the later names of the reading and parsing ops."""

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
from feedline.tf1.modules.scope import missing
from feedline.tf1.python_io import (
    TFRecordCompressionType,
    TFRecordOptions,
    TFRecordWriter,
    tf_record_iterator,
)
from feedline.tf1.queues.inputs import match_filenames_once, matching_files
from feedline.tf1.readers.csv import decode_csv
from feedline.tf1.readers.parsing import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    VarLenFeature,
    decode_raw,
    parse_example,
    parse_single_example,
    parse_single_sequence_example,
)
from feedline.tf1.readers.readers import read_file, write_file

__getattr__ = missing("tf.io")
