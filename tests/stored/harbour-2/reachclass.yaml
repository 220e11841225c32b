version: 1
states: [dock, sea, reef, port]
actions: [sail, wait, tow, drift]
initial: dock
rewards: {port: '1'}
grid:
- [dock, sea]
- [reef, port]
labels:
  home: [port]
  wreck: [reef]
objective: {kind: reach, sense: maximize}
rounding:
  transitions:
    dock:
      sail: {sea: '6.49e-16', reef: '2.39e-16'}
  rewards: {}
parameters: {}
hypotheses:
- name: reach.json
  transitions:
    dock:
      sail: {sea: 7310585786300049/10000000000000000, reef: 2689414213699951/10000000000000000}
      wait: dock
      tow: port
    sea:
      sail: {sea: 1/3, port: 2/3}
      drift: {reef: 1/7, port: 6/7}
    reef: {wait: reef}
    port: {sail: port, wait: port}
  advisor:
    dock: {sail: 1/4, tow: 3/4}
    sea: {sail: '1'}
    reef: {wait: '1'}
    port: {wait: '1'}
- name: reach.yaml
  transitions:
    dock:
      sail: {sea: 7310585786300049/10000000000000000, reef: 2689414213699951/10000000000000000}
      wait: dock
      tow: port
    sea:
      sail: {sea: 1/3, port: 2/3}
      drift: {reef: 1/7, port: 6/7}
    reef: {wait: reef}
    port: {sail: port, wait: port}
  advisor:
    dock: {sail: 1/4, tow: 3/4}
    sea: {sail: '1'}
    reef: {wait: '1'}
    port: {wait: '1'}
