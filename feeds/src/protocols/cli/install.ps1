# Installs the current release. To choose, save this and run it with -Version and -Dir, or set
# $env:INSTALL_VERSION and $env:INSTALL_DIR.
# Nothing is installed unless the download has the SHA-256 written below.
& {
  [CmdletBinding(PositionalBinding = $false)]
  param([string]$Version = $env:INSTALL_VERSION, [string]$Dir = $env:INSTALL_DIR)
  $ErrorActionPreference = 'Stop'
  $ProgressPreference = 'SilentlyContinue'
  # SETTINGS
  $Version = $Version -replace '^(v|latest$)', ''

  $releases = @(
    # RELEASES
  )
  $isArm = 'ARM64' -in @($env:PROCESSOR_ARCHITECTURE, $env:PROCESSOR_ARCHITEW6432)
  # Windows on ARM runs x64 programs too, and its own come first.
  $chosen = $releases |
    Where-Object { ($isArm -or $_.platform -eq 'windows-x64') -and (-not $Version -or $_.version -eq $Version) } |
    Select-Object -First 1
  if (-not $chosen) { throw "no release $(if ($Version) { "$Version " })is offered for this kind of Windows" }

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

    if (-not $Dir) { $Dir = Join-Path $env:LOCALAPPDATA $usualDir }
    $Dir = [IO.Directory]::CreateDirectory($ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($Dir)).FullName
    $target = [IO.Path]::Combine($Dir, [IO.Path]::GetFileName($chosen.path))
    [IO.File]::Copy([IO.Path]::Combine($unpacked, $chosen.path), $target, $true)
    Write-Output "installed $($chosen.release) as $target"
    foreach ($alias in $aliases) {
      $copy = [IO.Path]::Combine($Dir, $alias + [IO.Path]::GetExtension($target))
      if ($copy -ne $target) { [IO.File]::Copy($target, $copy, $true) }
      Write-Output "it also runs as $alias"
    }
    if ($Dir -notin ($env:PATH -split [IO.Path]::PathSeparator)) { Write-Output "add $Dir to your PATH to run it by name" }
  } finally {
    Remove-Item -LiteralPath $work -Recurse -Force
  }
} @args
