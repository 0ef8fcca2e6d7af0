format_version: 2
scope: each
classes:
  '9':
    conf: 0.9982
    evidence:
      feasible: true
      guaranteed: true
      basis: bound
      limits:
      - metric: fppi
        limit: 1.0
        observed: 0.275
        bound: 0.8606761023783445
        confidence: 0.95
        holds: true
      images: 40
      negatives: 40
      labels: 0
  '3':
    conf: 0.64
    evidence:
      feasible: true
      guaranteed: true
      basis: bound
      limits:
      - metric: fppi
        limit: 1.0
        observed: 0.425
        bound: 0.9997611220047029
        confidence: 0.95
        holds: true
      images: 40
      negatives: 40
      labels: 0
others: 0.25
inference:
  imgsz:
  - 128
  - 64
  nms_iou: 0.5
  max_det: 50
  half: false
  head: nms
  stride: 1
  device: cpu
  batch: 1
budget:
  max_fppi: 1
  confidence: 0.95
  empirical: false
provenance:
  fpeval: 0.1.0
  data: scenes
  pred: best.pt
  match: box
  match_iou: 0.5
  floor: 0.001
  weights: best.pt
  weights_sha256: 0249f098465dcb659d6188aed9a129fc88c7e436f5ee948bc68f8a2425473b62
  ultralytics: 8.4.190
