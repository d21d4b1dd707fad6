std = "luajit"
read_globals = { "wrk" }
globals = { "setup", "init", "request", "response", "done", "replies", "destination" }
