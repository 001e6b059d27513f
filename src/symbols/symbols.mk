# Compressed debug sections.
LIBRARIES += libdeflate libzstd
