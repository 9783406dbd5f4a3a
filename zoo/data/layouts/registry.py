"""The layouts that a saved schema can contain."""

from zoo.data.layouts.cases import CasesLayout
from zoo.data.layouts.changelog import ChangelogLayout
from zoo.data.layouts.intervals import IntervalsLayout
from zoo.data.layouts.snapshots import SnapshotsLayout

#: The union of the subclasses of `Layout`. Deserialisation selects one by its `name`.
AnyLayout = CasesLayout | ChangelogLayout | IntervalsLayout | SnapshotsLayout
