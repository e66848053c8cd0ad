"""Fitted estimators as ONNX graphs. Only skl2onnx's calls to an estimator import this package.

ONNX's two SVM operators are float32 and know four kernels, so the graph is made of plain operators
in float64 instead.

- `graph` records NumPy's arithmetic as operators.
- `tile` runs a kernel's own formula on that recorder.
- `scores`, `classes` and `probabilities` are the rest of a prediction.
- `outputs` says what each estimator gives, and `converter` hands that to skl2onnx.
"""
