from . import gym as gym
from . import parameters as parameters
from .classes import class_models as class_models
from .classes import read_prior as read_prior
from .mappings import mdp_from_mappings as mdp_from_mappings
from .policies import read_policy as read_policy
