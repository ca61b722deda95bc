// An ELF file, mapped for reading. Its path may come from a trace that nobody has vetted.
#pragma once

#include <libelf.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace tfmemtrace {

class ElfFile {
 public:
  explicit ElfFile(std::string path);

  // Why the file cannot be used, as a clause, or empty. Ask this before anything else.
  const std::string& problem() const { return problem_; }

  const std::string& path() const { return path_; }
  uint64_t size() const { return size_; }
  uint64_t modified_ns() const { return modified_ns_; }
  Elf* elf() const { return elf_.get(); }

  std::string_view BuildId() const;  // Raw bytes, or empty.
  Elf_Scn* SectionOfType(uint32_t type) const;
  bool HasDwarf() const;

 private:
  struct End {
    void operator()(Elf* elf) const { elf_end(elf); }
  };

  std::string Open();
  std::string Map(int descriptor);

  std::string path_;
  std::unique_ptr<Elf, End> elf_;
  uint64_t size_ = 0;
  uint64_t modified_ns_ = 0;
  std::string problem_;
};

}  // namespace tfmemtrace
