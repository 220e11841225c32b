from .clocks import Clock as Clock
from .clocks import CostClock as CostClock
from .clocks import StepClock as StepClock
from .clocks import final_values as final_values
from .clocks import in_step as in_step
from .clocks import steps_before as steps_before
from .level import Level as Level
from .stage import Stage as Stage
