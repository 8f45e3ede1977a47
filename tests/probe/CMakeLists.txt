# The stand-in driver. The probe that loads it has no sanitizer, so it can have none either.
set_directory_properties(PROPERTIES LINK_OPTIONS "")
get_directory_property(warnings COMPILE_OPTIONS)
list(FILTER warnings INCLUDE REGEX "^-W")
set_directory_properties(PROPERTIES COMPILE_OPTIONS "${warnings};-O2")
include_directories(${PROJECT_SOURCE_DIR}/src)

add_library(standin_machine OBJECT machine.cpp)
add_library(standin_cuda SHARED libcuda.cpp kernels.cpp threads.cpp)
add_library(standin_nvml SHARED libnvidia-ml.cpp)
set_target_properties(standin_machine PROPERTIES POSITION_INDEPENDENT_CODE ON)
set_target_properties(standin_cuda PROPERTIES OUTPUT_NAME cuda)
set_target_properties(standin_nvml PROPERTIES OUTPUT_NAME nvidia-ml)
set_target_properties(standin_cuda standin_nvml PROPERTIES
                      SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standin)
target_link_libraries(standin_cuda PRIVATE standin_machine)
target_link_libraries(standin_nvml PRIVATE standin_machine)

# In a folder of its own, since many hosts have none.
add_library(standin_cublas SHARED libcublas.cpp)
set_target_properties(standin_cublas PROPERTIES OUTPUT_NAME cublas SUFFIX .so.12
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standin/cublas)
target_link_libraries(standin_cublas PRIVATE standin_machine)
