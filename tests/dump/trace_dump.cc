// Writes all chunks of a trace to stdout as one serialised Chunk. tests/facts.py decodes it.
#include <fstream>
#include <iostream>

#include "proto/reader.h"

int main(int argc, char** argv) try {
  if (argc != 2) return 2;
  std::ifstream file(argv[1], std::ios::binary);
  tfmemtrace::proto::Reader reader(file);
  // Serialised messages that are joined merge, and their repeated fields are appended.
  for (tfmemtrace::proto::Chunk chunk; reader.Next(chunk);) std::cout << chunk.SerializeAsString();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
