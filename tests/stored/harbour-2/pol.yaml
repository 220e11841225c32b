version: 1
advisor:
  dock: {wait: '1'}
  sea: {drift: '1'}
  reef: {wait: '1'}
  port: {sail: '1'}
