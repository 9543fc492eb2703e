"""Each workload prints a digest of its results, so that two runs can be compared bit for bit."""

import hashlib


def print_digest(arrays):
    print(hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest())


def print_tensor_digest(tensors):
    print_digest(tensor.detach().float().cpu().numpy() for tensor in tensors)
