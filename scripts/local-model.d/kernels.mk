# Builds ggml's CPU kernels for this processor. conda-forge's x86-64 build uses nothing past SSE3.
# Run in the ggml source folder, with LIB naming the folder of the installed libraries.

CPU := src/ggml-cpu
SOURCES := $(wildcard $(CPU)/*.c $(CPU)/*.cpp) $(CPU)/llamafile/sgemm.cpp \
           $(CPU)/arch/x86/quants.c $(CPU)/arch/x86/repack.cpp
DEFINES := NDEBUG _GNU_SOURCE GGML_SHARED GGML_BACKEND_SHARED GGML_BACKEND_BUILD \
           GGML_USE_CPU_REPACK GGML_USE_LLAMAFILE
# AMX would need more sources, and leave from the kernel at run time.
FLAGS := -O3 -fPIC -w -march=native $(addprefix -mno-amx-,tile int8 bf16) \
         $(addprefix -D,$(DEFINES)) $(addprefix -I,include src $(CPU))

libggml-cpu.so.0: $(addsuffix .o,$(SOURCES))
	$(CXX) -shared -pthread -o $@ $^ "$(LIB)/libggml-base.so.0" -Wl,-soname,$@ '-Wl,-rpath,$$ORIGIN'

%.c.o: %.c
	$(CC) $(FLAGS) -c -o $@ $<

%.cpp.o: %.cpp
	$(CXX) -std=c++17 $(FLAGS) -c -o $@ $<
