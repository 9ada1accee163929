"""The attributes by which our nodes are told from the user's. They survive an export."""

from tfshapecheck.runtime.compat import private

CHECK = "_tfshapecheck_check"  # on a node that enforces
VALUES = "_tfshapecheck_values"  # on a node that enforces a check of values
PART = "_tfshapecheck_part"  # on a node that only serves one
UNGATED = "_tfshapecheck_ungated"  # on a check with an input that `origins.ungated` lists

AS_CHECK, AS_PART, AS_UNGATED = ({key: private.AttrValue(b=True)} for key in (CHECK, PART, UNGATED))
