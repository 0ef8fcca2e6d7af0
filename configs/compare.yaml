# A pull-request check: fpeval compare --config configs/compare.yaml
data: ../fixtures/digits/data.yaml
pred: [../fixtures/runs/v1/predict-val, ../fixtures/runs/v2/predict-val]
max-fppi: 0.2
fail-if-worse: true
markdown: true
