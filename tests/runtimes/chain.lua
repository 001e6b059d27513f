-- Busy in a loop that LuaJIT compiles.
print("ready")
io.stdout:flush()
local x = 1
while true do
    for i = 1, 200000 do
        x = (x * 31 + i) % 16777216
    end
end
