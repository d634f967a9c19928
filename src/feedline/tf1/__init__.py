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

from feedline.tf1 import (
    app,
    compat,
    errors,
    flags,
    gfile,
    image,
    io,
    logging,
    nn,
    python_io,
    summary,
    train,
)
from feedline.tf1.control.checks import (
    Assert,
    Print,
    assert_equal,
    assert_greater,
    assert_greater_equal,
    assert_integer,
    assert_less,
    assert_less_equal,
    assert_near,
    assert_negative,
    assert_non_negative,
    assert_non_positive,
    assert_none_equal,
    assert_positive,
    assert_proper_iterable,
    assert_rank,
    assert_rank_at_least,
    assert_rank_in,
    assert_same_float_dtype,
    assert_scalar,
    assert_type,
    check_numerics,
    ensure_shape,
)
from feedline.tf1.control.feeds import (
    placeholder,
    placeholder_with_default,
    py_func,
    sparse_placeholder,
)
from feedline.tf1.control.flow import (
    case,
    cond,
    group,
    merge,
    no_op,
    switch,
    tuple,
    with_dependencies,
)
from feedline.tf1.control.loops import map_fn, while_loop
from feedline.tf1.control.sharing import (
    AUTO_REUSE,
    VariableScope,
    constant_initializer,
    get_variable,
    get_variable_scope,
    ones_initializer,
    random_normal_initializer,
    random_uniform_initializer,
    truncated_normal_initializer,
    variable_scope,
    zeros_initializer,
)
from feedline.tf1.control.variables import (
    Variable,
    assign,
    assign_add,
    assign_sub,
    count_up_to,
    global_variables,
    global_variables_initializer,
    is_variable_initialized,
    local_variables,
    local_variables_initializer,
    trainable_variables,
    variables_initializer,
)
from feedline.tf1.errors import OpError
from feedline.tf1.graph.conversion import constant, convert_to_tensor, is_tensor
from feedline.tf1.graph.dtypes import (
    DType,
    as_dtype,
    bool,
    double,
    float16,
    float32,
    float64,
    half,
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
from feedline.tf1.graph.folding import get_static_value
from feedline.tf1.graph.nodes import (
    Graph,
    GraphKeys,
    Operation,
    Tensor,
    get_default_graph,
    reset_default_graph,
)
from feedline.tf1.graph.scopes import (
    add_to_collection,
    add_to_collections,
    control_dependencies,
    device,
    get_collection,
    get_collection_ref,
    name_scope,
    op_scope,
)
from feedline.tf1.graph.shapes import Dimension, TensorShape, dimension_value
from feedline.tf1.logging import get_logger
from feedline.tf1.modules import scope, tree
from feedline.tf1.ops.arrays import (
    broadcast_to,
    concat,
    expand_dims,
    identity,
    pad,
    rank,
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
)
from feedline.tf1.ops.indexing import (
    boolean_mask,
    dynamic_partition,
    gather,
    gather_nd,
    slice,
    strided_slice,
    unique,
)
from feedline.tf1.ops.making import (
    fill,
    linspace,
    meshgrid,
    one_hot,
    ones,
    ones_like,
    range,
    sequence_mask,
    zeros,
    zeros_like,
)
from feedline.tf1.ops.maths import (
    abs,
    add,
    add_n,
    atan,
    atan2,
    cast,
    ceil,
    clip_by_value,
    cos,
    div,
    divide,
    equal,
    exp,
    floor,
    floor_div,
    floordiv,
    floormod,
    greater,
    greater_equal,
    is_finite,
    is_inf,
    is_nan,
    less,
    less_equal,
    log,
    log1p,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    maximum,
    minimum,
    mod,
    multiply,
    negative,
    not_equal,
    pow,
    realdiv,
    reciprocal,
    rint,
    round,
    rsqrt,
    saturate_cast,
    scalar_mul,
    sigmoid,
    sign,
    sin,
    sqrt,
    square,
    squared_difference,
    subtract,
    tan,
    tanh,
    to_double,
    to_float,
    to_int32,
    to_int64,
    truediv,
    where,
)
from feedline.tf1.ops.random import (
    multinomial,
    random_crop,
    random_normal,
    random_shuffle,
    random_uniform,
    set_random_seed,
    truncated_normal,
)
from feedline.tf1.ops.reductions import (
    argmax,
    argmin,
    count_nonzero,
    cumsum,
    matmul,
    reduce_all,
    reduce_any,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_prod,
    reduce_sum,
)
from feedline.tf1.ops.sparse import (
    SparseTensor,
    SparseTensorValue,
    sparse_tensor_to_dense,
    sparse_to_dense,
    sparse_to_indicator,
)
from feedline.tf1.ops.strings import (
    as_string,
    string_join,
    string_split,
    string_strip,
    string_to_number,
    substr,
)
from feedline.tf1.queues.inputs import matching_files
from feedline.tf1.queues.queues import FIFOQueue, PaddingFIFOQueue, RandomShuffleQueue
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
from feedline.tf1.readers.readers import (
    FixedLengthRecordReader,
    ReaderBase,
    TextLineReader,
    TFRecordReader,
    WholeFileReader,
    read_file,
    write_file,
)
from feedline.tf1.runtime.session import (
    ConfigProto,
    InteractiveSession,
    RunOptions,
    Session,
    disable_v2_behavior,
    executing_eagerly,
    get_default_session,
)

__version__ = VERSION = "1.15.5"
"""The last TensorFlow 1, for programs that choose a spelling by it."""

newaxis, GPUOptions, QueueBase = None, ConfigProto, FIFOQueue
disable_eager_execution = disable_resource_variables = disable_v2_behavior
reverse_v2, lin_space, arg_max, arg_min = reverse, linspace, argmax, argmin
stop_gradient, tables_initializer = identity, no_op

# The spellings before TensorFlow 1.0.
mul, sub, neg, pack, unpack, select = multiply, subtract, negative, stack, unstack, where
all_variables, initialize_variables = global_variables, variables_initializer
initialize_all_variables = global_variables_initializer
initialize_local_variables = local_variables_initializer
image_summary = scalar_summary = histogram_summary = audio_summary = summary.image
merge_summary, merge_all_summaries = summary.merge, summary.merge_all

tree.build(__name__)
__getattr__ = scope.missing("tf")
