"""Works out what shell text would do, without running it."""
