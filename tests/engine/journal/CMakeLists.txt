dormouse_test(journal_test SOURCES journal_test.cc PRIVATE dormouse::journal dormouse::test_faults)
