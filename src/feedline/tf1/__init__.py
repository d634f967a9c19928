"""TensorFlow 1's input pipeline without TensorFlow. docs/porting.md lists what is here.

Example:
    >>> import feedline.tf1 as tf
    >>> (number,) = tf.train.slice_input_producer([[1, 2, 3]], shuffle=False)
    >>> numbers = tf.train.batch([number * 10], 4)
    >>> with tf.Session() as sess:
    ...     threads = tf.train.start_queue_runners()
    ...     print(sess.run(numbers))
    [10 20 30 10]
"""

import sys as _sys

from feedline.tf1 import (
    app,
    compat,
    errors,
    gfile,
    image,
    io,
    logging,
    nn,
    python_io,
    summary,
    train,
)
from feedline.tf1.graph import dtypes
from feedline.tf1.graph.dtypes import (
    DType,
    as_dtype,
    bool,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    string,
    uint8,
    uint16,
    uint32,
    uint64,
)
from feedline.tf1.graph.nodes import (
    Graph,
    GraphKeys,
    Operation,
    Tensor,
    add_to_collection,
    constant,
    convert_to_tensor,
    get_collection,
    get_default_graph,
    name_scope,
    reset_default_graph,
)
from feedline.tf1.graph.shapes import Dimension, TensorShape
from feedline.tf1.ops import maths as math
from feedline.tf1.ops import random, sparse, strings
from feedline.tf1.ops.arrays import (
    concat,
    expand_dims,
    fill,
    identity,
    one_hot,
    ones,
    ones_like,
    pad,
    range,
    reshape,
    reverse,
    shape,
    size,
    split,
    squeeze,
    stack,
    tile,
    transpose,
    unstack,
    zeros,
    zeros_like,
)
from feedline.tf1.ops.indexing import boolean_mask, gather, slice, strided_slice
from feedline.tf1.ops.maths import (
    abs,
    add,
    argmax,
    cast,
    ceil,
    clip_by_value,
    div,
    divide,
    equal,
    exp,
    floor,
    floordiv,
    greater,
    greater_equal,
    less,
    less_equal,
    log,
    logical_and,
    logical_not,
    logical_or,
    maximum,
    minimum,
    mod,
    multiply,
    negative,
    not_equal,
    pow,
    reduce_all,
    reduce_any,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_prod,
    reduce_sum,
    round,
    sqrt,
    square,
    subtract,
    to_double,
    to_float,
    to_int32,
    to_int64,
    where,
)
from feedline.tf1.ops.random import (
    random_crop,
    random_normal,
    random_shuffle,
    random_uniform,
    set_random_seed,
)
from feedline.tf1.ops.sparse import (
    SparseTensor,
    SparseTensorValue,
    sparse_tensor_to_dense,
    sparse_to_dense,
)
from feedline.tf1.ops.strings import as_string, string_join, string_split, string_to_number, substr
from feedline.tf1.queues.queues import FIFOQueue, PaddingFIFOQueue, RandomShuffleQueue
from feedline.tf1.readers.csv import decode_csv
from feedline.tf1.readers.parsing import (
    FixedLenFeature,
    VarLenFeature,
    decode_raw,
    parse_example,
    parse_single_example,
)
from feedline.tf1.readers.readers import (
    FixedLengthRecordReader,
    TextLineReader,
    TFRecordReader,
    WholeFileReader,
    read_file,
)
from feedline.tf1.runtime.session import (
    ConfigProto,
    InteractiveSession,
    RunOptions,
    Session,
    cond,
    device,
    disable_v2_behavior,
    get_default_session,
    group,
    no_op,
    placeholder,
    placeholder_with_default,
    py_func,
)
from feedline.tf1.scope import missing

flags, newaxis, GPUOptions = app.flags, None, ConfigProto
truediv, disable_eager_execution = divide, disable_v2_behavior

# Epoch counters start at 0 by themselves, and there are no other variables.
global_variables_initializer = local_variables_initializer = no_op
initialize_all_variables = initialize_local_variables = no_op

# The spellings before TensorFlow 1.0.
mul, sub, neg, pack, unpack = multiply, subtract, negative, stack, unstack

# These can be imported as modules of this package, as TensorFlow's can.
for _module in (dtypes, random, sparse, strings):
    _sys.modules[f"{__name__}.{_module.__name__.rpartition('.')[2]}"] = _module

__getattr__ = missing("tf")
