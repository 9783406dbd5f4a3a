"""Determine which input columns a packaged model reads, and build a sample scoring request."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from zoo.data.schema import Schema
from zoo.errors import UserError
from zoo.inference.predictor import Predictor
from zoo.inference.responses import predict_request
from zoo.model import Kind

_SAMPLE_ROW_COUNT = 2


class _RecordingMapping[Value](Mapping[str, Value]):
    """A read-only view of `mapping` that records the keys whose values are accessed."""

    def __init__(self, mapping: Mapping[str, Value]) -> None:
        self._mapping = mapping
        self.accessed_keys: set[str] = set()

    def __getitem__(self, key: str) -> Value:
        self.accessed_keys.add(key)
        return self._mapping[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._mapping)

    def __len__(self) -> int:
        return len(self._mapping)


def list_required_columns(schema: Schema) -> list[str]:
    """List the columns that an input table must have, before the conversion of its layout."""
    names = (schema.layout or schema).required_columns
    return [name for name in schema.input_columns if name in (*schema.case_key, *names)]


def find_ignored_columns(predictor: Predictor, example: pd.DataFrame) -> set[str]:
    """Return the attribute and resource columns that the model does not access when it predicts `example`.

    Access is traced, so a model declares nothing. Unlike an ablation, this also finds a column with a rare
    effect. A column from which the events themselves are built is never ignored.
    """
    metadata, target = predictor.metadata, predictor.metadata.head.target
    schema, events = metadata.schema, metadata.read_events(example)
    if schema.object_types:
        # The attributes of related objects are read outside `events.attributes`, where no access is traced.
        return set()
    attributes, roles = _RecordingMapping(events.attributes), _RecordingMapping(events.roles)
    events = replace(events, attributes=attributes, roles=roles)
    try:
        if target.kind is Kind.TIME:
            predictor.model.survival(events, events.last_rows, np.zeros(len(events.ids)), target)
        else:
            predictor.model.predict(events, events.last_rows, target)
    except AttributeError, TypeError:
        # The model needs a `dict`, as for `attributes.copy()`, so it may read every column.
        return set()
    read_roles = {
        role: name for role, name in schema.roles.items() if role != "resource" or role in roles.accessed_keys
    }
    read_attributes = {
        name: kind for name, kind in schema.attributes.items() if name in attributes.accessed_keys
    }
    read_columns = replace(schema, attributes=read_attributes, roles=read_roles).input_columns
    return set(schema.input_columns) - {*read_columns, metadata.id_column}


def build_sample_request(predictor: Predictor, example: pd.DataFrame, max_length: int) -> str:
    """Return a JSON request body of at most `max_length` characters that `predictor` accepts, or "".

    It has the first rows of `example`. The optional columns are omitted only if they exceed `max_length`.
    A body whose response has no warning, such as that the case has ended, is preferred.
    """
    required_columns = [*list_required_columns(predictor.metadata.schema), predictor.metadata.id_column]
    tables = (example, example[[name for name in example if name in required_columns]])
    bodies_with_warnings = []
    for table, row_count in product(tables, dict.fromkeys((_SAMPLE_ROW_COUNT, 1, len(example)))):
        content = json.loads(table.head(row_count).to_json(orient="split", index=False))
        if len(body := json.dumps({"dataframe_split": content}, ensure_ascii=False)) <= max_length:
            with suppress(UserError):
                request = pd.DataFrame(content["data"], columns=content["columns"])
                if (predict_request(predictor, request)["warning"] == "").all():
                    return body
                bodies_with_warnings.append(body)
    return next(iter(bodies_with_warnings), "")
