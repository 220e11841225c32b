from . import advisors as advisors
from . import arrays as arrays
from . import csv as csv
from . import drn as drn
from . import native as native
from . import tra as tra
from . import transitions as transitions
from . import umb as umb
