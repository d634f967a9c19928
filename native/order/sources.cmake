target_sources(kernels PRIVATE native/order/order.cpp)
