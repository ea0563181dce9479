// The contract of io::FileSystem, which the real and the simulated one must both keep.

#include "engine/io/file_system.h"

#include <filesystem>
#include <memory>
#include <random>
#include <string>

#include "tests/support/faults/simulated_disk.h"
#include "tests/support/testing.h"

namespace dormouse::io {
namespace {

using test::Must;
using ::testing::ElementsAre;
using ::testing::UnorderedElementsAre;

class FileSystemTest : public ::testing::TestWithParam<std::string> {
 protected:
  std::string Path(const std::string& name) const { return root_ + "/" + name; }
  std::string Contents(const std::string& name) { return Must(ReadWholeFile(*files_, Path(name))); }

  std::unique_ptr<File> Create(const std::string& name, std::string_view contents = "") {
    auto file = Must(files_->Open(Path(name), OpenMode::kCreate));
    EXPECT_OK(file->Write(0, contents));
    return file;
  }

  const test::ScratchDirectory scratch_;
  const bool posix_ = GetParam() == "Posix";
  const std::string root_ = posix_ ? scratch_.path() : "/";
  const std::shared_ptr<FileSystem> files_ =
      posix_ ? PosixFileSystem() : std::make_shared<test::SimulatedDisk>();
};

INSTANTIATE_TEST_SUITE_P(Both, FileSystemTest, ::testing::Values("Posix", "Simulated"),
                         [](const auto& instance) { return instance.param; });

TEST_P(FileSystemTest, FileBehavesLikeAString) {
  for (const uint64_t seed : test::Seeds(5)) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const auto file = Create("file");
    std::string model;
    for (int step = 0; step < 300; ++step) {
      const size_t offset = random() % 5000;
      std::string bytes(1 + random() % 1500, '\0');
      for (char& byte : bytes) byte = static_cast<char>(random());
      switch (random() % 4) {
        case 0:
          ASSERT_OK(file->Write(offset, bytes));
          model.resize(std::max(model.size(), offset + bytes.size()));
          model.replace(offset, bytes.size(), bytes);
          break;
        case 1:
          ASSERT_OK(file->Truncate(offset));
          model.resize(offset);
          break;
        case 2:
          ASSERT_OK(file->Allocate(offset));
          model.resize(std::max(model.size(), offset));
          break;
        default:
          const size_t wanted = bytes.size();
          bytes.resize(Must(file->Read(offset, bytes)));
          ASSERT_EQ(bytes, model.substr(std::min(offset, model.size()), wanted));
      }
      ASSERT_EQ(Must(file->Size()), model.size());
    }
    EXPECT_OK(file->Sync());
    EXPECT_EQ(Contents("file"), model);
    EXPECT_EQ(Must(files_->Stat(Path("file"))).size, model.size());
  }
}

TEST_P(FileSystemTest, EmptyRangesChangeNothing) {
  const auto file = Create("file");
  EXPECT_OK(file->Allocate(0));
  EXPECT_OK(file->Write(100, ""));
  EXPECT_EQ(Contents("file"), "");
}

TEST_P(FileSystemTest, OpenModes) {
  Create("file", "abc");
  EXPECT_OK(Must(files_->Open(Path("file"), OpenMode::kWrite))->Write(1, "X"));
  const auto reader = Must(files_->Open(Path("file"), OpenMode::kRead));
  EXPECT_ERROR(reader->Write(0, "Y"), Error::kIoError, Path("file"));
  EXPECT_ERROR(reader->Truncate(0), Error::kIoError, Path("file"));
  EXPECT_ERROR(reader->Allocate(9), Error::kIoError, Path("file"));
  EXPECT_EQ(Contents("file"), "aXc");
  Create("file");
  EXPECT_EQ(Must(reader->Size()), 0);
}

TEST_P(FileSystemTest, MissingPathsAreNamed) {
  Create("file");
  for (const std::string& path : {Path("none"), Path("none/below"), Path("file/below")}) {
    EXPECT_ERROR(files_->Open(path, OpenMode::kRead), Error::kNotFound, path);
    EXPECT_ERROR(files_->Open(path, OpenMode::kWrite), Error::kNotFound, path);
    EXPECT_ERROR(files_->Open(path + "/new", OpenMode::kCreate), Error::kNotFound, path);
    EXPECT_ERROR(files_->MakeDirectory(path + "/new"), Error::kNotFound, path);
    EXPECT_ERROR(files_->Stat(path), Error::kNotFound, path);
    EXPECT_ERROR(files_->List(path), Error::kNotFound, path);
    EXPECT_ERROR(files_->Rename(path, Path("new")), Error::kNotFound, path);
    EXPECT_ERROR(files_->Remove(path), Error::kNotFound, path);
    EXPECT_ERROR(files_->SyncDirectory(path), Error::kNotFound, path);
    EXPECT_ERROR(files_->Lock(path), Error::kNotFound, path);
    EXPECT_ERROR(files_->FreeBytes(path), Error::kNotFound, path);
  }
}

TEST_P(FileSystemTest, Directories) {
  ASSERT_OK(files_->MakeDirectory(Path("d")));
  Create("d/a");
  Create("d/b", "bee");
  EXPECT_OK(files_->MakeDirectory(Path("d")));
  EXPECT_TRUE(Must(files_->Stat(Path("d/"))).is_directory);
  EXPECT_FALSE(Must(files_->Stat(Path("d/../d/./a"))).is_directory);
  EXPECT_THAT(Must(files_->List(Path("d"))), UnorderedElementsAre("a", "b"));
  EXPECT_GT(Must(files_->FreeBytes(Path("d"))), 0);

  EXPECT_ERROR(files_->MakeDirectory(Path("d/a")), Error::kIoError);
  EXPECT_ERROR(files_->Open(Path("d"), OpenMode::kCreate), Error::kIoError);
  EXPECT_ERROR(ReadWholeFile(*files_, Path("d")), Error::kIoError);
  EXPECT_ERROR(files_->List(Path("d/a")), Error::kNotFound);
  EXPECT_ERROR(files_->Remove(Path("d")), Error::kIoError);
  EXPECT_ERROR(files_->Rename(Path("d"), Path("d/inner")), Error::kIoError);

  ASSERT_OK(files_->Rename(Path("d"), Path("e")));
  EXPECT_EQ(Contents("e/b"), "bee");
  for (const char* name : {"e/a", "e/b", "e"}) EXPECT_OK(files_->Remove(Path(name)));
  EXPECT_THAT(Must(files_->List(root_)), ElementsAre());
}

TEST_P(FileSystemTest, OpenFileOutlivesItsName) {
  const auto replaced = Create("a", "old");
  const auto moved = Create("b", "new");
  ASSERT_OK(files_->Rename(Path("b"), Path("a")));
  EXPECT_OK(moved->Write(3, "er"));
  EXPECT_EQ(Contents("a"), "newer");
  ASSERT_OK(files_->Remove(Path("a")));
  ASSERT_OK(files_->SyncDirectory(root_));
  EXPECT_EQ(Must(replaced->Size()), 3);
  EXPECT_EQ(Must(moved->Size()), 5);
}

TEST_P(FileSystemTest, LockExcludesThisProcessToo) {
  Create("file", "kept");
  for (const std::string& path : {Path("file"), root_}) {
    auto lock = Must(files_->Lock(path));
    EXPECT_ERROR(files_->Lock(path), Error::kInUse, path);
    EXPECT_EQ(Contents("file"), "kept");
    EXPECT_ERROR(files_->Lock(path), Error::kInUse, path) << "closing another handle released it";
    lock.reset();
    EXPECT_OK(files_->Lock(path));
  }
}

TEST_P(FileSystemTest, ReplaceFileLeavesOnlyTheNewContents) {
  Create("name.tmp", "left by a crash");
  ASSERT_OK(ReplaceFile(*files_, root_, "name", "first"));
  EXPECT_EQ(Contents("name"), "first");
  ASSERT_OK(ReplaceFile(*files_, root_, "name", "2nd"));
  EXPECT_EQ(Contents("name"), "2nd");
  EXPECT_THAT(Must(files_->List(root_)), ElementsAre("name"));
}

TEST(PosixFileSystemTest, NewPathsArePrivate) {
  using std::filesystem::perms;
  const test::ScratchDirectory scratch;
  ASSERT_OK(PosixFileSystem()->MakeDirectory(scratch / "d"));
  ASSERT_OK(PosixFileSystem()->Open(scratch / "f", OpenMode::kCreate));
  EXPECT_EQ(std::filesystem::status(scratch / "d").permissions() & perms::all, perms::owner_all);
  EXPECT_EQ(std::filesystem::status(scratch / "f").permissions(),
            perms::owner_read | perms::owner_write);
}

}  // namespace
}  // namespace dormouse::io
