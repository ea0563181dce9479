dormouse_library(test_model AS_ONE
  SOURCES answers.cc checks.cc choices.cc contents.cc describe.cc generator.cc generator_changes.cc
          generator_queries.cc generator_values.cc model.cc model_control.cc model_locks.cc
          model_messages.cc model_queries.cc model_saves.cc record.cc
  PUBLIC dormouse::api)
