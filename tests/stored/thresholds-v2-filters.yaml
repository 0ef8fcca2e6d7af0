format_version: 2
scope: each
classes:
  '9':
    conf: 0.477
    evidence:
      feasible: true
      guaranteed: true
      basis: bound
      limits:
      - metric: fpr
        limit: 0.05
        observed: 0.013793103448275862
        bound: 0.042780544906563134
        confidence: 0.95
        holds: true
      holds_for: new images
      images: 240
      negatives: 145
      labels: 114
others: 0.25
filters:
  min_size:
    '9': 8.0
  max_size: 60.0
  zones:
  - polygon:
    - - 0.0
      - 0.0
    - - 1.0
      - 0.0
    - - 1.0
      - 0.1
    class: '9'
  suppress:
    iou: 0.4
    across_classes: true
budget:
  max_fpr: 0.05
  confidence: 0.95
  empirical: false
provenance:
  fpeval: 0.1.0
  data: fixtures/digits/data.yaml
  pred: fixtures/runs/v2/predict-val/labels
  split: val
  match: box
  match_iou: 0.5
  floor: 0.01
