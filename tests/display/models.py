"""Models that several tests of the report share."""

import drlexact as dx

ROVER = """
mdp
module rover
  battery_level_of_the_rover : [0..3] init 3;
  position : [0..2] init 0;
  sample_container_is_sealed : bool init false;
  wheel_damage_so_far : [0..2] init 0;
  [drive] position<2 & wheel_damage_so_far<2 ->
    0.93:(position'=position+1) + 0.07:(wheel_damage_so_far'=wheel_damage_so_far+1);
  [rush] position=0 & wheel_damage_so_far<2 -> 0.7:(position'=2) + 0.3:(wheel_damage_so_far'=2);
  [stay] position=2 | wheel_damage_so_far=2 -> true;
endmodule
"""

# In `s`, the actions a and b are undecided, and c is a trap.
BET = {
    "transitions": {
        "s": {
            "a": {"win": [0.6, 0.7], "pit": [0.3, 0.4]},
            "b": {"win": [0.5, 0.8], "pit": [0.2, 0.5]},
            "c": {"win": [0.1, 0.2], "swamp": [0.8, 0.9]},
        },
        "swamp": {"wade": "pit"},
    },
    "rewards": {"win": [0.9, 1]},
    "absorbing": ["win", "pit"],
}
# No record leaves the state `away`.
TRIAL = {
    "ill": {
        "pill": {"well": 180, "gone": 20},
        "rest": {"well": 60, "gone": 140},
        "tea": {"well": 8, "away": 2},
    }
}


def rover(folder):
    """Its states have long names, which differ in the middle."""
    (folder / "rover.prism").write_text(ROVER)
    return dx.load(folder / "rover.prism", reach="position=2")
