"""Running any method again and again from scratch."""

from dataclasses import KW_ONLY, dataclass

from combopt.engine.driver import NEVER
from combopt.engine.method import Method, Plan, Setting
from combopt.methods.names import resolve_method
from combopt.runtime.checks import one_of, whole


@dataclass(frozen=True, repr=False)
class Restarts(Method):
    """Start `method` afresh whenever it ends or has tried `cutoff` candidates.

    Args:
        method: A method or its name.
        cutoff: With none, a method that ends by itself runs to its end, and any other follows
            Luby's sequence in units of 20 times the point's length.
        schedule: `"fixed"`, or `"luby"` for `cutoff` times 1, 1, 2, 1, 1, 2, 4, …
    """

    method: Method | str = "annealing"
    _: KW_ONLY
    cutoff: int | None = None
    schedule: str = "fixed"

    def __post_init__(self) -> None:
        method = resolve_method(self.method)
        if method.complete or isinstance(method, Restarts):
            raise ValueError(f"Restarts has nothing to add to {method}; use that method alone")
        vars(self).update(method=method)
        one_of("schedule", self.schedule, ("fixed", "luby"))
        if self.cutoff is not None:
            whole("cutoff", self.cutoff, most=10**15)

    @property
    def paced(self) -> bool:
        return self.cutoff is None and resolve_method(self.method).paced

    def prepare(self, setting: Setting) -> Plan:
        method, luby = resolve_method(self.method), self.schedule == "luby"
        if self.cutoff is not None:
            cutoff = int(self.cutoff)
        elif method.ends_by_itself and not luby:
            cutoff = NEVER // 2
        else:
            cutoff, luby = max(100, 20 * setting.space.length), True
        budget = min(cutoff, setting.budget or NEVER) if self.cutoff or luby else setting.budget
        return method.prepare(setting._replace(budget=budget))._replace(cutoff=cutoff, luby=luby)
