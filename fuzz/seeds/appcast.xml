<?xml version="1.0" encoding="utf-8"?>
<!DOCTYPE rss [<!ENTITY name "Acme">]>
<rss version="2.0" xmlns:sparkle="http://www.andymatuschak.org/xml-namespaces/sparkle"><channel>
<item><title>&name;</title><pubDate>Thu, 02 Jan 2020 10:00:00 +0000</pubDate>
  <sparkle:phasedRolloutInterval>60</sparkle:phasedRolloutInterval>
  <enclosure url="A_0.9.zip" sparkle:dsaSignature="MC0="/></item>
<item><sparkle:version>40</sparkle:version><sparkle:shortVersionString>2.0 (final)</sparkle:shortVersionString>
  <sparkle:minimumSystemVersion>14.0</sparkle:minimumSystemVersion><sparkle:criticalUpdate sparkle:version="30"/>
  <enclosure url="https://old.example/a.dmg" length="7" sparkle:os="macos"/>
  <sparkle:deltas><enclosure url="https://old.example/30.delta" sparkle:deltaFrom="30"/></sparkle:deltas></item>
<item><sparkle:version>50</sparkle:version><sparkle:channel>beta</sparkle:channel><link>https://old.example/?a&amp;b</link>
  <sparkle:informationalUpdate><sparkle:belowVersion>9</sparkle:belowVersion></sparkle:informationalUpdate></item>
<item><description xml:lang="de">Neu</description><description><![CDATA[<b>New</b>]]></description>
  <enclosure url="https://old.example/Setup.exe" sparkle:version="40" sparkle:os="windows-x64"/></item>
</channel></rss>
