# Builds against an installed relix: cmake -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.18)
project(relix_example LANGUAGES C)

find_package(relix 0.1 REQUIRED)
add_executable(predict predict.c)
target_link_libraries(predict PRIVATE relix::relix)
