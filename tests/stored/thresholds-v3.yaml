format_version: 3
scope: total
classes:
  nine:
    conf: 0.35
    recall: 1.0
others: 0.25
model_names:
- '0'
- '1'
- '2'
- '3'
- '4'
- '5'
- '6'
- '7'
- '8'
- '9'
renamed:
  '9': nine
filters:
  min_ratio: 0.2
  zones:
  - polygon:
    - - 0.0
      - 0.0
    - - 1.0
      - 0.0
    - - 1.0
      - 0.1
    camera: gate
cameras:
- gate
- yard
inference:
  imgsz: 96
  nms_iou: 0.7
  max_det: 300
  half: false
  head: nms
  stride: 1
  device: cpu
  batch: 1
budget:
  max_fppi: 3.0
  confidence: 0.95
  empirical: false
evidence:
  feasible: true
  guaranteed: true
  basis: bound
  limits:
  - metric: fppi
    limit: 3.0
    observed: 1.025
    bound: 2.93158030188873
    confidence: 0.95
    holds: true
  holds_for: new images
  images: 40
  negatives: 35
  labels: 11
  recall: 1.0
provenance:
  fpeval: 0.3.0
  data: scenes/labels.csv
  pred: best.pt
  match: box
  match_iou: 0.5
  floor: 0.001
  weights: best.pt
  weights_sha256: 0249f098465dcb659d6188aed9a129fc88c7e436f5ee948bc68f8a2425473b62
  ultralytics: 8.4.190
