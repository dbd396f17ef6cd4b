#include "mil/read.h"

#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <sstream>

#include "mil/table.h"
#include "support/testing.h"

namespace {

using sheaf::test::Holds;
using testing::ElementsAre;
using testing::HasSubstr;

class Reading : public testing::Test {
 protected:
  void TearDown() override { std::remove(path_.c_str()); }

  mil::Dataset Read(const std::string& text) {
    std::ofstream(path_, std::ios::binary) << text;
    return mil::ReadDataset(path_, notes_);
  }

  std::string Refusal(const std::string& text) {
    try {
      Read(text);
    } catch (const mil::InputError& error) {
      return error.what();
    }
    return "accepted";
  }

  std::string notes() const { return notes_.str(); }

 private:
  std::string path_ = testing::TempDir() + "bags" + std::to_string(getpid()) + ".csv";
  std::ostringstream notes_;
};

TEST_F(Reading, GivesTheSameBagsHoweverTheFileWasSaved) {
  for (const char* text : {
           "1,a,1.5,2\n0,b,3,4\n1,a,5,-6\n",
           "a,a_1,1.5,2,1.\nb,b_1,3,4,0.\na,a_2,5,-6,1.",
           "\uFEFF1,a,1.5,2\r\n0,b,3,4\r\n1,a,5,-6\r\n",
           "1,a,1.5,2\r0,b,3,4\r1,a,5,-6\r",
           "1;a;1,5;2\n0;b;3;4\n1;a;5;-6\n",
           "+1\ta\t1.5\t2\n-1\tb\t3\t4\n+1\ta\t5\t-6e0\n",
           "My bags\n\nLabel,Bag,x,y\n1,a,1.5,2\n,,,\n0,b,3,4\n1,a,5,-6\n\n",
           "\"1\",\"é, \"\"x\"\"\", 1.5 ,2,\n0,b,3,4,\n1,\"é, \"\"x\"\"\",5,-6,\n",
       }) {
    SCOPED_TRACE(text);
    const mil::Dataset data = Read(text);
    EXPECT_THAT(data.features, Holds({1.5, 2, 3, 4, 5, -6}));
    EXPECT_THAT(data.rows, ElementsAre(ElementsAre(0, 2), ElementsAre(1)));
    EXPECT_THAT(data.labels, ElementsAre(1, 0));
  }
  EXPECT_THAT(notes(), HasSubstr("line 3 was taken as a heading"));
}

TEST_F(Reading, CountsABagAsPositiveIfAnyRowIs) {
  EXPECT_THAT(Read("0,a,1\n1,a,2\n0,b,3\n").labels, ElementsAre(1, 0));
  EXPECT_THAT(notes(), HasSubstr("1 bags have rows of both labels"));
}

TEST_F(Reading, NamesTheLineAndTheCause) {
  EXPECT_THAT(Refusal(""), HasSubstr("the file is empty"));
  EXPECT_THAT(Refusal("only,a,header\n"), HasSubstr("no line has a label"));
  EXPECT_THAT(Refusal("1,a,1,2\n\n0,b,3\n"),
              HasSubstr(":3: there are 3 fields, but the first row has 4"));
  EXPECT_THAT(Refusal("1,a,1\n0,b,3,4\n"), HasSubstr(":2: there are 4 fields"));
  EXPECT_THAT(Refusal("1,a,?\n0,b,3\n"), HasSubstr(":1: column 3 holds \"?\""));
  EXPECT_THAT(Refusal("1,a,1\n0,b,nan\n"), HasSubstr(":2: column 3 holds \"nan\""));
  EXPECT_THAT(Refusal("1,a,1e39\n"), HasSubstr("not a finite Float32"));
  EXPECT_THAT(Refusal("1,a,1\n2,b,3\n"), HasSubstr(":2: column 1 holds \"2\", but a label"));
  EXPECT_THAT(Refusal("0,a,1\n-1,b,3\n"), HasSubstr("a third class"));
  EXPECT_THAT(Refusal("1;a;17\n0;b;2.132\n"),
              HasSubstr(":2: \"2.132\" could be a fraction or thousands"));
  EXPECT_THAT(Read("1;a;17\n0;b;2,125\n0;b;0,5\n").features, Holds({17, 2.125, 0.5}));
  EXPECT_THAT(Refusal("1,,1\n"), HasSubstr("a bag needs a name"));
  EXPECT_THAT(Refusal("1,a,1\n0,\"b,3\n"), HasSubstr("quote"));
  EXPECT_THAT(Refusal(std::string("1\0,\0", 4)), HasSubstr("UTF-8"));
}

}  // namespace
