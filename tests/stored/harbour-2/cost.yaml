version: 1
states: [dock, sea, reef, port]
actions: [sail, wait, tow, drift]
initial: dock
rewards:
  dock: {sail: 14142135623730951/10000000000000000, wait: '1', tow: '9'}
  sea:
    sail: {sea: '2', port: '1'}
    drift: 1/2
  reef: '1'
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
grid:
- [dock, sea]
- [reef, port]
labels:
  home: [port]
  wreck: [reef]
advisor:
  dock: {sail: 1/4, tow: 3/4}
  sea: {sail: '1'}
  reef: {wait: '1'}
  port: {wait: '1'}
objective: {kind: until, sense: minimize}
rounding:
  transitions:
    dock:
      sail: {sea: '6.49e-16', reef: '2.39e-16'}
  rewards:
    dock: {sail: '1.26e-15'}
