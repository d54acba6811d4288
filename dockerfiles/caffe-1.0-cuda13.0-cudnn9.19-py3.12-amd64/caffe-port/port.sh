#!/bin/sh
# Usage: sh port.sh CAFFE_SOURCE_FOLDER
# Ports Caffe 1.0, or a fork of it, in place: to cuDNN 8 and 9, CUDA 12 and 13, and today's protobuf, boost and numpy.
# Each edit looks for what it changes and not for the lines around it, so it also fits a fork, and can be run twice.
set -eu

port=$(cd "$(dirname "$0")" && pwd)
if [ $# -ne 1 ] || [ ! -f "$1/include/caffe/util/cudnn.hpp" ]; then
    echo "Usage: sh port.sh FOLDER, where FOLDER holds Caffe's source (include/caffe/util/cudnn.hpp)." >&2
    exit 2
fi
cd "$1"

# edit FILE SCRIPT: a fork may lack the file.
edit() {
    if [ -f "$1" ]; then sed -E -i "$2" "$1"; else echo "port.sh: no $1, skipped" >&2; fi
}

# Both convolution layers used the algorithm queries that cuDNN 8 removed. They are replaced whole.
rm -f src/caffe/layers/cudnn_conv_layer.cpp src/caffe/layers/cudnn_conv_layer.cu \
    src/caffe/layers/cudnn_deconv_layer.cpp src/caffe/layers/cudnn_deconv_layer.cu
cp "$port/cudnn_conv_layer.hpp" include/caffe/layers/
echo '#include "caffe/layers/cudnn_conv_layer.hpp"' > include/caffe/layers/cudnn_deconv_layer.hpp
cp "$port/cudnn_convolution.hpp" include/caffe/util/
cp "$port/cudnn_convolution.cpp" src/caffe/util/

# Status codes: cuDNN names all of its own, while Caffe's list ends at cuDNN 7.
edit include/caffe/util/cudnn.hpp '/^inline const char\* cudnnGetErrorString/,/^}/d'

# Version: cuDNN 9 encodes CUDNN_VERSION differently, and cuDNN 8 moved it to a header of its own.
edit include/caffe/util/cudnn.hpp \
    's/\(CUDNN_VERSION >= .*/(CUDNN_MAJOR * 10000 + CUDNN_MINOR * 100 + CUDNN_PATCHLEVEL >= major * 10000 + minor * 100 + patch)/'
edit cmake/Cuda.cmake 's,(file\(READ .*/)cudnn\.h ,\1cudnn_version.h ,'

# A GPU build must also work on a machine with no GPU: there, layers default to Caffe's own engine.
grep -q HasGpu include/caffe/util/device_alternate.hpp || edit include/caffe/util/device_alternate.hpp \
    '/^const char\* curandGetErrorString/a inline bool HasGpu() { int n; return cudaGetDeviceCount(&n) == cudaSuccess && n > 0; }'
edit src/caffe/layer_factory.cpp 's/^( +engine = )(\w+_Engine_)CUDNN;/\1HasGpu() ? \2CUDNN : \2CAFFE;/'
edit src/caffe/internal_thread.cpp 's/^( +)(CUDA_CHECK\(cuda[GS]etDevice)/\1if (HasGpu()) \2/'

# CUDA 13 removed these device properties, which `caffe device_query` only prints.
edit src/caffe/common.cpp '/<< "Clock rate:/d; /<< "(Concurrent copy and execution|Kernel execution timeout):/,/;$/d'

# Includes that nothing uses, of headers that CUDA has moved or made internal.
for file in src/caffe/layers/*softmax_layer.c* src/caffe/util/math_functions.cu; do
    grep -q 'thrust::' "$file" || edit "$file" '/^#include ["<]thrust\//d'
    edit "$file" '/^#include <math_functions\.h>/d'
done

# protobuf 3.18 removed the second argument.
edit src/caffe/util/io.cpp 's/(SetTotalBytesLimit\(\w+), *[0-9]+\)/\1)/'

# boost 1.89 removed the system library, which had long been empty.
edit Makefile 's/ boost_system\b//'
edit cmake/Dependencies.cmake 's/(find_package\(Boost .*COMPONENTS) system/\1/'

# boost.python now asks for numpy's array type while the module is defined: `import caffe` crashed unless numpy is
# set up first.
edit python/caffe/_caffe.cpp '/^ *import_array1\(\);/d; /^BOOST_PYTHON_MODULE\(_caffe\)/a\  import_array1();'

# Names that numpy and scikit-image removed.
edit python/caffe/io.py 's/\.tostring\(\)/.tobytes()/; s/np\.fromstring\((datum\.data), /np.frombuffer(bytearray(\1), /; s/as_grey=/as_gray=/'
