from . import gym as gym
from . import parameters as parameters
