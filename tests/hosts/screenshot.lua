-- Saves the first frame as the window displays it, then quits mpv.
mp.register_event("playback-restart", function()
    mp.commandv("screenshot-to-file", "screenshot.png", "window")
    mp.command("quit")
end)
