"""ONNX Runtime, for either network: `ort FILE THREADS`."""

# mypy: disable-error-code="import-not-found"

import sys

import onnxruntime

from speed.peers.protocol import Array, Tokens, answer_each, padded


class Network:
    def __init__(self, file: str, threads: str) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(threads)
        self.session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
        self.inputs = [each.name for each in self.session.get_inputs()]

    def __call__(self, sequences: Tokens) -> Array:
        inputs = padded(sequences)
        states: Array = self.session.run(None, {name: inputs[name] for name in self.inputs})[0]
        return states


if __name__ == "__main__":
    answer_each(Network(*sys.argv[1:]))
