from . import files as files
from . import images as images
from . import order as order
from . import png as png
from . import records as records
from . import tables as tables
from . import tf1 as tf1
