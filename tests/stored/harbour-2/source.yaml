initial: dock
transitions:
  dock: {sail: {sea: 0.7310585786300049, reef: 0.2689414213699951}, wait: dock, tow: port}
  sea: {sail: {port: 2/3, sea: 1/3}, drift: {reef: 1/7, port: 6/7}}
  reef: {wait: reef}
  port: {wait: port, sail: sea}
rewards: {dock: {sail: 1.4142135623730951, wait: 1, tow: 9}, sea: {sail: {port: 1, sea: 2}, drift: 1/2}, reef: 1}
advisor: {dock: {sail: 1/4, tow: 3/4}, sea: sail, port: wait}
labels: {home: [port], wreck: [reef]}
grid: [[dock, sea], [reef, port]]
