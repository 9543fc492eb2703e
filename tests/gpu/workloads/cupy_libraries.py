"""cupy_libraries.py TYPE: CuPy's own kernels, and through it those of cuBLAS, cuSOLVER, cuFFT, cuSPARSE and cuRAND."""

import sys

import cupy
import numpy
from cupyx.scipy import sparse
from digest import print_digest

a = cupy.asarray(numpy.random.default_rng(0).normal(size=(384, 384)).astype(sys.argv[1]))
thin = sparse.csr_matrix(a * (abs(a) > 2))
dense = [a @ a, a[:33] @ a.T, a @ a[0], cupy.linalg.solve(a, a[0]), cupy.linalg.qr(a)[1], cupy.fft.fft2(a)]
scans = [cupy.sort(a.real), cupy.cumsum(a, 1), a.sum(0), abs(a).argmax(1), cupy.tanh(a) / (1 + abs(a))]
for result in [*dense, *scans, thin @ a[0], thin @ a]:
    print_digest([result.get()])
generator = cupy.random.RandomState(1)
print_digest([generator.normal(size=1 << 20).get(), generator.rand(1 << 20).get()])
