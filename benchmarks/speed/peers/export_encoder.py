"""Fuses a BERT encoder's attention, and then quantises it: `export_encoder FP32_FILE FILE`."""

# mypy: disable-error-code="import-not-found"

import sys

from onnx import TensorProto
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model


def main(source: str, file: str) -> None:
    optimize_model(source, "bert", opt_level=0).save_model_to_file(file)
    types = {"DefaultTensorType": TensorProto.FLOAT}
    quantize_dynamic(file, file, per_channel=True, extra_options=types)


if __name__ == "__main__":
    main(*sys.argv[1:])
