from . import advisors as advisors
from . import arrays as arrays
from . import drn as drn
from . import native as native
from . import tables as tables
from . import tra as tra
from . import umb as umb
