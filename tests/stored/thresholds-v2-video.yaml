format_version: 2
scope: total
classes:
  '9':
    conf: 0.413
    rule: 2/3
  '3':
    conf: 0.413
    rule: 2/3
others: 0.25
cooldown: 5
inference:
  imgsz: 96
  nms_iou: 0.7
  max_det: 300
  half: false
  head: nms
  stride: 2
  device: cpu
  batch: 1
budget:
  max_per_hour: 300
  confidence: 0.95
  empirical: false
evidence:
  feasible: true
  guaranteed: true
  basis: bound
  limits:
  - metric: per_hour
    limit: 300.0
    observed: 144.0
    bound: 284.21749565808693
    confidence: 0.95
    holds: true
  labels: 0
  hours: 0.041666666666666664
provenance:
  fpeval: 0.1.0
  data: clips
  pred: best.pt
  floor: 0.001
  weights: best.pt
  weights_sha256: 0249f098465dcb659d6188aed9a129fc88c7e436f5ee948bc68f8a2425473b62
  ultralytics: 8.4.190
