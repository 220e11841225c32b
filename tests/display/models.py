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


def rover(folder):
    """Its states have long names, which differ in the middle."""
    (folder / "rover.prism").write_text(ROVER)
    return dx.load(folder / "rover.prism", reach="position=2")
