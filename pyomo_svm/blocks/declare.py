"""Public Pyomo blocks that are built from keywords.

A block is two classes. The data class fills one block in, and the public class carries the manual::

    class DiscData(BlockData):
        def build(self, *, radius: float, centre: Any = (0, 0)) -> None:
            self.x = Var([0, 1])
            ...

    class Disc(KeywordBlock):
        '''A point in a disc.'''

        _ComponentDataClass = DiscData

`Disc(radius=1)` is then a scalar block, an instance of both classes, and `Disc(index, radius=...)` is an
indexed block of `DiscData`. Both work in concrete and abstract models. The keywords are those that `build`
names, and Pyomo's own `name` and `doc`. Each of the former may be

- a value, which every member gets;
- a rule, called as `rule(parent_block, *index)`. Pyomo's components and expressions are values;
- on an indexed block, a dict whose keys are exactly the indices. Any other dict is a value.

The keywords are dropped once the block is built, so it clones and pickles even if they were lambdas. If
`build` raises, the block leaves its parent again, and Pyomo logs nothing.
"""

import inspect
import logging
import sys
from collections.abc import Mapping
from typing import Any, ClassVar

from pyomo.common.gc_manager import PauseGC
from pyomo.core.base.block import Block, BlockData, IndexedBlock, ScalarBlock
from pyomo.core.base.global_set import UnindexedComponent_set
from pyomo.core.base.indexed_component_slice import IndexedComponent_slice
from pyomo.core.pyomoobject import PyomoObject

from pyomo_svm.errors import DataError


class KeywordBlock(Block):
    """The base of the public blocks: positional arguments are index sets, and keywords go to `build`."""

    _ComponentDataClass: ClassVar[Any]
    _Scalar: ClassVar[type]
    _Indexed: ClassVar[type]
    #: The keywords of `build`, and whether each is required.
    _required: ClassVar[dict[str, bool]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if issubclass(cls, ScalarBlock | IndexedBlock):
            return
        data = cls._ComponentDataClass
        _, *parameters = inspect.signature(data.build).parameters.values()
        cls._required = {parameter.name: parameter.default is parameter.empty for parameter in parameters}
        for kind, bases in ("_Scalar", (data, ScalarBlock)), ("_Indexed", (IndexedBlock,)):
            # Pickle finds a class by its qualified name, which leads to it through the public class.
            names = {"__module__": cls.__module__, "__qualname__": f"{cls.__qualname__}.{kind}"}
            setattr(cls, kind, type(cls.__name__, (cls, *bases), names | {"__doc__": cls.__doc__}))

    def __new__(cls, *indexes: Any, **keywords: Any) -> Any:
        if issubclass(cls, ScalarBlock | IndexedBlock):
            return object.__new__(cls)
        scalar = not indexes or (len(indexes) == 1 and indexes[0] is UnindexedComponent_set)
        return object.__new__(cls._Scalar if scalar else cls._Indexed)

    def __init__(self, *indexes: Any, name: str | None = None, doc: str | None = None, **keywords: Any):
        title, known = type(self).__name__, self._required
        if unknown := [key for key in keywords if key not in known]:
            raise DataError(f"{title} has no keyword {', '.join(unknown)}. It takes {', '.join(known)}.")
        if missing := [key for key, required in known.items() if required and key not in keywords]:
            hint = " Positional arguments are index sets, as everywhere in Pyomo." if indexes else ""
            raise DataError(f"{title} needs {', '.join(f'{key}=...' for key in missing)}.{hint}")
        super().__init__(*indexes, **({"doc": doc} if name is None else {"doc": doc, "name": name}))
        self._keywords: dict[str, Any] | None = keywords

    def construct(self, data: Any = None) -> None:
        """Build every member. Pyomo calls this."""
        if self._keywords is None:
            return
        try:
            with PauseGC():
                super().construct(data)
                self._build_members(self._keywords)
        except BaseException as error:
            self._withdraw()
            error.__dict__["_withdrawn"] = True
            logging.getLogger("pyomo.core").addFilter(_is_news)
            raise
        self._keywords = None

    def _build_members(self, keywords: dict[str, Any]) -> None:
        parent, indexed = self.parent_block(), self.is_indexed()
        if not self.index_set().isfinite():
            raise DataError(f"The index set of {self.name} must be finite.")
        rules = {key: value for key, value in keywords.items() if _is_rule(value)}
        dicts = {key: value for key, value in keywords.items() if indexed and isinstance(value, Mapping)}
        by_index = {key: value for key, value in dicts.items() if value.keys() == self._data.keys()}
        for index, member in self._data.items():
            arguments = () if not indexed else index if type(index) is tuple else (index,)
            own = {key: rule(parent, *arguments) for key, rule in rules.items()}
            own.update((key, value[index]) for key, value in by_index.items())
            try:
                member.build(**keywords | own)
            except DataError as error:
                if indexed:
                    error.args = (f"{member.name}: {error}",)
                for key in dicts.keys() - by_index.keys():
                    error.add_note(
                        f"The dict {key} was passed whole, as its keys are not the block's indices."
                    )
                raise

    def _getitem_when_not_present(self, index: Any) -> BlockData:
        # Pyomo would add an empty member here, which would silently constrain nothing.
        if self._keywords is None:
            raise KeyError(f"{self.name} was built without the index {index!r}. Declare the block again.")
        return super()._getitem_when_not_present(index)

    def _withdraw(self) -> None:
        """Return to the state before construction, outside any model."""
        if self.is_indexed():
            self._data.clear()
        else:
            for component in list(self.component_objects(descend_into=False)):
                self.del_component(component)
        self._constructed = False
        if (parent := self.parent_block()) is not None:
            parent.del_component(self)


def _is_rule(value: Any) -> bool:
    return callable(value) and not isinstance(value, PyomoObject | IndexedComponent_slice)


def _is_news(record: logging.LogRecord) -> bool:
    """Drop only the line in which Pyomo repeats the error of a withdrawn block, before raising it."""
    return not (
        hasattr(sys.exception(), "_withdrawn") and str(record.msg).startswith("Constructing component")
    )
