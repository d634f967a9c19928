"""TensorFlow's Example messages as protobuf classes. Importing this module imports protobuf.

They live in a pool of their own, because the default pool refuses a second `tensorflow.Example`
and TensorFlow may share the process.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
_file = descriptor_pb2.FileDescriptorProto(
    name="feedline/example.proto", package="tensorflow", syntax="proto3"
)


def _declare(message: Any, repeated: bool = False, **fields: int | str) -> Any:
    """Adds fields, numbered from 1. Each is of a scalar type, or of a message's name."""
    label = _Field.LABEL_REPEATED if repeated else _Field.LABEL_OPTIONAL
    for number, (name, kind) in enumerate(fields.items(), start=1):
        field = message.field.add(name=name, number=number, label=label)
        if isinstance(kind, str):
            field.type, field.type_name = _Field.TYPE_MESSAGE, f".tensorflow.{kind}"
        else:
            field.type = kind
    return message


def _message(name: str, repeated: bool = False, **fields: int | str) -> Any:
    return _declare(_file.message_type.add(name=name), repeated, **fields)


def _map(name: str, field: str, value: str) -> None:
    message = _message(name, True, **{field: f"{name}.{value}Entry"})
    entry = message.nested_type.add(name=f"{value}Entry")
    _declare(entry, key=_Field.TYPE_STRING, value=value).options.map_entry = True


_message("BytesList", True, value=_Field.TYPE_BYTES)
_message("FloatList", True, value=_Field.TYPE_FLOAT)
_message("Int64List", True, value=_Field.TYPE_INT64)
_feature = _message(
    "Feature", bytes_list="BytesList", float_list="FloatList", int64_list="Int64List"
)
_feature.oneof_decl.add(name="kind")
for _list in _feature.field:
    _list.oneof_index = 0
_message("FeatureList", True, feature="Feature")
_map("Features", "feature", "Feature")
_map("FeatureLists", "feature_list", "FeatureList")
_message("Example", features="Features")
_message("SequenceExample", context="Features", feature_lists="FeatureLists")

_pool = descriptor_pool.DescriptorPool()
_pool.Add(_file)


def _class(name: str) -> Any:
    message = message_factory.GetMessageClass(_pool.FindMessageTypeByName(f"tensorflow.{name}"))
    message.__module__ = __name__  # Where pickle looks for it.
    return message


BytesList = _class("BytesList")
FloatList = _class("FloatList")
Int64List = _class("Int64List")
Feature = _class("Feature")
Features = _class("Features")
FeatureList = _class("FeatureList")
FeatureLists = _class("FeatureLists")
Example = _class("Example")
SequenceExample = _class("SequenceExample")
