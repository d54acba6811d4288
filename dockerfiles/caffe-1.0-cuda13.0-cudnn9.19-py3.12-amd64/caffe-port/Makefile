# Builds a ported Caffe: libcaffe, pycaffe and the `caffe` command. In the source folder:
#   make -f PORT/Makefile PREFIX=/conda/environment GPU_CODE="sm_86 compute_86" install DESTDIR=/tmp/root
# PREFIX holds the dependencies and nvcc, CUDA the toolkit and cuDNN; EXTRA_FLAGS and EXTRA_LIBS add to the flags.
# No flag depends on the CPU or GPU of the machine that compiles.

PREFIX ?= /usr
GPU_CODE ?= $(error Set GPU_CODE, such as "sm_86 compute_86")
NVCC ?= $(PREFIX)/bin/nvcc
PYTHON ?= $(PREFIX)/bin/python3
# Caffe's headers take longer to parse than most files do to compile, so the files are compiled as three large units,
# except those that match ALONE. Add any file of a fork whose names clash; ALONE=% compiles every file by itself.
# The LSTM unit defines a sigmoid and a tanh of its own, which would capture the other layers' calls.
ALONE ?= %/lstm_unit_layer.cpp %/lstm_unit_layer.cu

python = $(shell $(PYTHON) -c 'import numpy, sysconfig as s; print($1)')
PYTHON_VERSION := $(call python,s.get_python_version())
SITE := $(DESTDIR)$(PREFIX)/lib/python$(PYTHON_VERSION)/site-packages
CUDA ?= $(firstword $(wildcard $(PREFIX)/targets/*-linux) /usr/local/cuda)
B := .ported

FLAGS := -std=c++17 -O2 -DNDEBUG -w -DCAFFE_VERSION=1.0.0 -DUSE_CUDNN -DUSE_HDF5 -DUSE_LMDB -DUSE_LEVELDB \
  -DWITH_PYTHON_LAYER -DGLOG_USE_GLOG_EXPORT -DGLOG_USE_GFLAGS -DBOOST_BIND_GLOBAL_PLACEHOLDERS \
  -I. -Iinclude -I$(B) $(addprefix -isystem ,$(PREFIX)/include $(CUDA)/include \
  $(call python,s.get_path("include") + " " + numpy.get_include())) $(EXTRA_FLAGS)
GENCODE = $(foreach code,$(GPU_CODE),-gencode arch=$(subst sm_,compute_,$(code)),code=$(code))
ABSEIL := $(filter -labsl%,$(shell PKG_CONFIG_PATH=$(PREFIX)/lib/pkgconfig pkg-config --libs protobuf))
LIBS := -L$(B) -L$(PREFIX)/lib -L$(CUDA)/lib64 -L$(CUDA)/lib -Wl,-rpath,$(PREFIX)/lib,-s,--as-needed,--allow-shlib-undefined \
  -lcudart -lcublas -lcurand -lcudnn -lprotobuf $(ABSEIL) -lglog -lgflags -lopenblas -lhdf5_hl -lhdf5 -llmdb -lleveldb \
  -lboost_thread -lboost_filesystem -lboost_python$(subst .,,$(PYTHON_VERSION)) -pthread $(EXTRA_LIBS)

SOURCES := $(sort $(shell find src/caffe \( -name '*.cpp' -o -name '*.cu' \) ! -path '*/test/*'))
CU := $(filter-out $(ALONE),$(filter %.cu,$(SOURCES)))
CPP := $(filter-out $(ALONE),$(filter %.cpp,$(SOURCES)))
LAYERS := $(filter src/caffe/layers/%,$(CPP))
CORE := $(filter-out $(LAYERS),$(CPP))
OBJECTS := $(patsubst %,$(B)/%.o,kernels.cu layers.cpp core.cpp $(filter $(ALONE),$(SOURCES)))
PROTO := $(B)/caffe/proto/caffe.pb

.PHONY: all objects install
.SECONDARY:
.SUFFIXES:
all: $(B)/_caffe.so $(B)/caffe.bin
objects: $(OBJECTS) $(PROTO).cc.o $(B)/python/caffe/_caffe.cpp.o $(B)/tools/caffe.cpp.o

$(PROTO).cc: src/caffe/proto/caffe.proto
	mkdir -p $(B)
	$(PREFIX)/bin/protoc --proto_path=src --cpp_out=$(B) --python_out=$(B) $<

$(B)/kernels.cu: $(CU)
$(B)/layers.cpp: $(LAYERS)
$(B)/core.cpp: $(CORE)
$(B)/kernels.cu $(B)/layers.cpp $(B)/core.cpp:
	@mkdir -p $(B) && printf '#include "%s"\n' caffe/common.hpp $^ > $@

# A source is in the tree or, where it is generated, in $(B).
VPATH := $(B)
$(B)/%.cu.o: %.cu $(PROTO).cc
	@mkdir -p $(@D)
	$(NVCC) -ccbin $(CXX) -Xcompiler -fPIC $(FLAGS) $(GENCODE) -c $< -o $@
$(B)/%.o: % $(PROTO).cc
	@mkdir -p $(@D)
	$(CXX) -fPIC $(FLAGS) -c $< -o $@

$(B)/libcaffe.so: $(OBJECTS) $(PROTO).cc.o
	$(CXX) -shared -Wl,-soname,libcaffe.so $^ $(LIBS) -o $@
$(B)/_caffe.so: $(B)/python/caffe/_caffe.cpp.o $(B)/libcaffe.so
	$(CXX) -shared $< $(LIBS) -lcaffe -o $@
$(B)/caffe.bin: $(B)/tools/caffe.cpp.o $(B)/libcaffe.so
	$(CXX) $< $(LIBS) -lcaffe -Wl,--no-as-needed -lpython$(PYTHON_VERSION) -o $@

install: all
	install -D $(B)/libcaffe.so $(DESTDIR)$(PREFIX)/lib/libcaffe.so
	install -D $(B)/caffe.bin $(DESTDIR)$(PREFIX)/bin/caffe
	install -D -m 644 -t $(SITE)/caffe python/caffe/*.py $(B)/_caffe.so
	install -D -m 644 -t $(SITE)/caffe/imagenet python/caffe/imagenet/*
	install -D -m 644 -t $(SITE)/caffe/proto $(B)/caffe/proto/caffe_pb2.py src/caffe/proto/caffe.proto
	touch $(SITE)/caffe/proto/__init__.py
	install -D -m 644 -t $(SITE)/caffe-1.0.0.dist-info LICENSE
	printf 'Metadata-Version: 2.1\nName: caffe\nVersion: 1.0.0\nLicense: BSD-2-Clause\n' > $(SITE)/caffe-1.0.0.dist-info/METADATA
