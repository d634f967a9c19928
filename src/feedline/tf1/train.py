"""`tf.train`: the parts that read input."""

from feedline.records.messages import (
    BytesList,
    Example,
    Feature,
    FeatureList,
    FeatureLists,
    Features,
    FloatList,
    Int64List,
    SequenceExample,
)
from feedline.tf1.control.sharing import get_or_create_global_step
from feedline.tf1.modules.scope import missing
from feedline.tf1.queues.inputs import (
    batch,
    batch_join,
    input_producer,
    limit_epochs,
    match_filenames_once,
    range_input_producer,
    shuffle_batch,
    shuffle_batch_join,
    slice_input_producer,
    string_input_producer,
)
from feedline.tf1.queues.runners import (
    Coordinator,
    QueueRunner,
    add_queue_runner,
    start_queue_runners,
)
from feedline.tf1.summary import FileWriter as SummaryWriter

__getattr__ = missing("tf.train")
