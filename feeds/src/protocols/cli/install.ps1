# Installs the current release into $env:INSTALL_DIR (default: %LOCALAPPDATA%\Programs\bin).
# Nothing is installed unless the download has the SHA-256 written below.
& {
  $ErrorActionPreference = 'Stop'
  $ProgressPreference = 'SilentlyContinue'

  $releases = @{
    # RELEASES
  }
  $isArm = 'ARM64' -in @($env:PROCESSOR_ARCHITECTURE, $env:PROCESSOR_ARCHITEW6432)
  # Windows on ARM runs x64 programs too.
  $chosen = if ($isArm -and $releases['windows-arm64']) { $releases['windows-arm64'] } else { $releases['windows-x64'] }
  if (-not $chosen) { throw 'no release is offered for this kind of Windows' }

  $work = Join-Path ([IO.Path]::GetTempPath()) ([Guid]::NewGuid())
  $unpacked = [IO.Directory]::CreateDirectory((Join-Path $work 'unpacked')).FullName
  try {
    $archive = Join-Path $work "archive.$($chosen.format)"
    Invoke-WebRequest -UseBasicParsing -Uri $chosen.url -OutFile $archive
    $actual = (Get-FileHash -Algorithm SHA256 -LiteralPath $archive).Hash
    if ($actual -ne $chosen.sha256) { throw "checksum mismatch: expected $($chosen.sha256), got $actual" }

    if ($chosen.format -eq 'zip') {
      Expand-Archive -LiteralPath $archive -DestinationPath $unpacked
    } else {
      tar -xf $archive -C $unpacked
      if ($LASTEXITCODE -ne 0) { throw 'cannot unpack the download' }
    }

    $dir = if ($env:INSTALL_DIR) { $env:INSTALL_DIR } else { Join-Path $env:LOCALAPPDATA 'Programs\bin' }
    $dir = [IO.Directory]::CreateDirectory($ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($dir)).FullName
    $target = [IO.Path]::Combine($dir, [IO.Path]::GetFileName($chosen.path))
    [IO.File]::Copy([IO.Path]::Combine($unpacked, $chosen.path), $target, $true)
    Write-Output "installed $($chosen.release) as $target"
    if ($dir -notin ($env:PATH -split [IO.Path]::PathSeparator)) { Write-Output "add $dir to your PATH to run it by name" }
  } finally {
    Remove-Item -LiteralPath $work -Recurse -Force
  }
}
