@echo off
rem Runs only if install scripts were skipped, and then once: Windows prefers rulehook.exe to it.
node "%~dp0..\install.cjs" <nul || exit /b
"%~dp0rulehook.exe" %*
