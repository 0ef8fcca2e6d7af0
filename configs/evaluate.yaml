# A release gate: fpeval evaluate --config configs/evaluate.yaml
# Keys are the flags. Inputs are looked for beside this file first.
data: ../fixtures/digits/data.yaml
pred: ../fixtures/runs/v2/predict-val
class: 9
conf: 0.5
max-fpr: 0.1
min-recall: 0.6
metadata: ../fixtures/digits/cameras.csv
