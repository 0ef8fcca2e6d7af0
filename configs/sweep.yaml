# The conf to ship, checked on held-out images: fpeval sweep --config configs/sweep.yaml
data: ../fixtures/digits/data.yaml
pred: ../fixtures/runs/v2/predict-val
class: 9
max-fpr: 0.05
negatives-per-day: 2000
test-split: test
test-pred: ../fixtures/runs/v2/predict-test
