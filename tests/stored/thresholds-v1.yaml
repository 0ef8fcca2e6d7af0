format_version: 1
classes:
  '9':
    conf: 0.492
    evidence:
      feasible: true
      guaranteed: true
      basis: bound
      reason: null
      limits:
      - metric: fpr
        limit: 0.05
        observed: 0.013793103448275862
        bound: 0.042780544906563134
        confidence: 0.95
        holds: true
      images: 240
      negatives: 145
      labels: 114
overall:
  conf: 0.492
  evidence:
    feasible: true
    guaranteed: true
    basis: bound
    reason: null
    limits:
    - metric: fpr
      limit: 0.05
      observed: 0.013793103448275862
      bound: 0.042780544906563134
      confidence: 0.95
      holds: true
    images: 240
    negatives: 145
    labels: 114
budget:
  max_fpr: 0.05
  max_fppi: null
  min_recall: null
  min_precision: null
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
  group_by: null
