"""What kernels made of kernels share: their tree, their parameters' names and their printing."""

import copy
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

from skl_svm.kernels.base import BuiltInKernel, Kernel, literal
from skl_svm.kernels.tile import DiagonalTile


class Composite(BuiltInKernel):
    """A kernel made of kernels. Its parameters are named after their nodes' types."""

    @property
    def _operands(self) -> Sequence[Kernel]:
        return (self.operand,)

    def _nodes(self) -> Iterator[Kernel]:
        yield self
        for operand in self._operands:
            yield from operand._nodes() if isinstance(operand, Composite) else (operand,)

    def _leaves(self) -> Iterator[Kernel]:
        if not self._is_built_in:
            yield self
            return
        for operand in self._operands:
            yield from operand._leaves()

    def _roundings(self, tile: DiagonalTile, exact: bool) -> Any:
        return sum(operand._roundings_on(tile, exact) for operand in self._operands)

    @property
    def _needs_vectors(self) -> bool:
        return self._is_built_in and any(operand._needs_vectors for operand in self._operands)

    def _with_positions(self, names: Sequence[str] | None) -> Kernel:
        return self._with_each_operand(lambda operand: operand._with_positions(names))

    def _with_each_operand(self, change: Callable[[Kernel], Kernel]) -> Kernel:
        twin, operands = copy.copy(self), [*map(change, self._operands)]
        if hasattr(self, "operands"):
            twin.operands = type(self.operands)(operands)
        else:
            (twin.operand,) = operands
        return twin

    def _check(self) -> None:
        if not self._operands or not all(isinstance(k, Kernel) for k in self._operands):
            raise ValueError(f"{type(self).__name__} takes kernels, not {self._operands!r}.")
        for operand in self._operands:
            operand._check()

    def _owners(self) -> dict[str, tuple[Kernel, str]]:
        """Map each searchable name to the node that owns it, and its name there."""
        nodes = list(self._nodes())
        kinds = [type(node).__name__.lower() for node in nodes]
        totals, seen = Counter(kinds), Counter[str]()
        owners = {}
        for node, kind in zip(nodes, kinds, strict=True):
            seen[kind] += 1
            prefix = f"{kind}_{seen[kind]}" if totals[kind] > 1 else kind
            is_leaf = not isinstance(node, Composite)
            for name in node.get_params(deep=is_leaf):
                if is_leaf or name not in ("operand", "operands"):
                    owners[f"{prefix}__{name}"] = node, name
        return owners

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters. Deep ones have names such as ``gaussian__sigma``."""
        if not deep:
            return super().get_params(deep=False)
        return {
            key: node.get_params(deep=not isinstance(node, Composite))[name]
            for key, (node, name) in self._owners().items()
        }

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters by their deep names, or by any ending that only one of them has."""
        for key, value in parameters.items():
            owners = self._owners()
            candidates = [name for name in owners if f"__{name}".endswith(f"__{key}")]
            if not candidates and key in self.get_params(deep=False):
                setattr(self, key, value)
                continue
            if len(candidates) != 1:
                fault = "is ambiguous in" if candidates else "is not a parameter of"
                choices = ", ".join(candidates or owners)
                raise ValueError(f"{key!r} {fault} {self!r}. Use one of: {choices}.")
            node, name = owners[candidates[0]]
            if isinstance(node, Composite):
                setattr(node, name, value)
            else:
                node.set_params(**{name: value})
        return self

    def _written(self, symbol: str, *parts: Any) -> str:
        """Join the parts with the brackets that Python needs to read the same tree back."""
        texts = []
        for position, part in enumerate(parts):
            weakest = self._precedence + (position > 0 or symbol == "**")
            is_weak = isinstance(part, Kernel) and part._precedence < weakest
            texts.append(f"({part!r})" if is_weak else literal(part))
        return f" {symbol} ".join(texts)
